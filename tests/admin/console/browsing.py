"""What people do in a browser."""

from contextlib import contextmanager

from playwright.sync_api import Error

SETTLE = {"job": "shop/settle", "when": "yearly in march on 1 at 18:30", "params": {"account": "main"}}


def press(page, name):
    button = page.get_by_role("button", name=name, exact=True)
    button.wait_for()
    page.wait_for_load_state()  # a new page shows its buttons before it has the scripts that answer them
    button.click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    page.wait_for_load_state()


def field(page, label):
    return page.get_by_label(label, exact=True).filter(visible=True)


def save(page):
    with page.expect_event("load"):
        press(page, "Save changes")


def refresh(page):
    """What the page does by itself every few seconds. It may leave for that, or be leaving already."""
    try:
        page.evaluate("() => import('/static/live.js').then((live) => live.refresh())")
    except Error as error:
        if "navigation" not in error.message:
            raise


@contextmanager
def kept_in_the_dark(page, path):
    """Meanwhile the page at this path learns nothing new, since its refreshes fail."""
    page.route(path, lambda route: route.abort())
    yield
    page.unroute_all(behavior="wait")
    refresh(page)
