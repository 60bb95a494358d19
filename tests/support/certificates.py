"""A throwaway certificate authority."""

import trustme


class Certificates:
    """PEM files in `folder`: an authority, a server's pair for `localhost`, and a client's pair."""

    def __init__(self, folder):
        authority = trustme.CA()
        self.authority = folder / "authority.pem"
        authority.cert_pem.write_to_path(self.authority)
        self.server_certificate, self.server_key = _issue(authority, "localhost", folder)
        self.client_certificate, self.client_key = _issue(authority, "client.test", folder)


def _issue(authority, name, folder):
    issued = authority.issue_cert(name)
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    issued.cert_chain_pems[0].write_to_path(certificate)
    issued.private_key_pem.write_to_path(key)
    return certificate, key
