"""The address at which a browser signs in to the console."""

from ...config.answers import SignInCode


def sign_in_link(url: str, made: SignInCode) -> str:
    return f"{url}/sign-in?code={made['code']}"
