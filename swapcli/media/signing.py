"""The key that signs Content Credentials: the user's own, or one made on this machine."""

import datetime
import os
from pathlib import Path

import c2pa
import platformdirs
from filelock import FileLock

from swapcli.errors import SwapError
from swapcli.files import whole_file


def signer() -> c2pa.Signer:
    """`SWAPCLI_SIGNING_KEY` names a PEM file that holds an ES256 key (PKCS#8) and its certificate chain."""
    path = Path(os.environ.get("SWAPCLI_SIGNING_KEY") or _local_key())
    blocks = [b"-----BEGIN" + block for block in path.read_bytes().split(b"-----BEGIN")[1:]]
    chain = b"".join(block for block in blocks if block.startswith(b"-----BEGIN CERTIFICATE"))
    key = b"".join(block for block in blocks if block.startswith(b"-----BEGIN PRIVATE KEY"))
    try:
        return c2pa.Signer.from_info(c2pa.C2paSignerInfo(b"es256", chain, key, None))
    except c2pa.C2paError as error:
        raise SwapError(f"{path}: not an ES256 key in PKCS#8 with its certificates") from error


def _local_key() -> Path:
    folder = Path(os.environ.get("SWAPCLI_CONFIG") or platformdirs.user_config_dir("swapcli"))
    path = folder / "signing.pem"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "signing.lock"):
            if not path.exists():
                with whole_file(path) as draft:
                    draft.touch(0o600)
                    draft.write_bytes(new_key())
    return path


def new_key() -> bytes:
    """A key and its chain. C2PA rejects self-signed certificates, so a throwaway authority issues ours."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    authority_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())

    def name(common: str) -> x509.Name:
        return x509.Name.from_rfc4514_string(f"CN={common},O=swapcli")

    def certify(subject: str, owner: ec.EllipticCurvePrivateKey) -> bytes:
        is_authority = owner is authority_key
        usage = x509.KeyUsage(not is_authority, False, False, False, False, is_authority, False, False, False)
        builder = (
            x509.CertificateBuilder(name("local authority"), name(subject), owner.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(datetime.datetime(2020, 1, 1))
            .not_valid_after(datetime.datetime(2120, 1, 1))  # files turn invalid when it expires
            .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
            .add_extension(usage, critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(owner.public_key()), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()), False)
        )
        if not is_authority:
            builder = builder.add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.EMAIL_PROTECTION]), False)
        return builder.sign(authority_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return private + certify("local signer", key) + certify("local authority", authority_key)
