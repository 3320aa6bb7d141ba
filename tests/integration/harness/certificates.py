"""Certificates for test servers, as NAME.pem and NAME.key."""

import subprocess

# Has the certificate named "ca" sign it. Without this, it signs itself.
SIGNED = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]


def make_certificate(folder, name, *options):
    files = ["-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}"]
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    subprocess.run([*command, *files, *options], cwd=folder, check=True, capture_output=True)
