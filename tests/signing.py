"""Writes and reads logs as the manual describes them, with none of the product's code."""

import ctypes
import hashlib
import json

sodium = ctypes.CDLL("libsodium.so.23")


class Signer:
    def __init__(self, seed=b"k" * 32):
        public, self.secret = ctypes.create_string_buffer(32), ctypes.create_string_buffer(64)
        assert sodium.crypto_sign_seed_keypair(public, self.secret, seed) == 0
        self.key = public.raw.hex()

    def sign(self, events, before=(), batch=256):
        """
        The lines BEFORE, and then one for each event. Those need no time or source. With a BATCH of
        None, no record vouches for the signatures of others.
        """
        lines, head, signatures = list(before), bytes(32), []
        for line in lines:
            head = hashlib.sha256(head + body_of(line)).digest()
        for event in events:
            record = {"time": "2030-01-31T08:00:00.000Z", "event": None, "source": "host", **event}
            if len(signatures) == batch:
                record["signatures"] = hashlib.sha256(b"".join(signatures)).hexdigest()
                signatures.clear()
            record["seq"] = len(lines) + 1
            if len(lines) == len(before):
                record["key"] = self.key
            body = json.dumps(record, separators=(",", ":")).encode()[:-1]
            head = hashlib.sha256(head + body).digest()
            signature = ctypes.create_string_buffer(64)
            sodium.crypto_sign_detached(signature, None, head, ctypes.c_uint64(32), self.secret)
            signatures.append(signature.raw)
            lines.append(b'%s,"hash":"%s","signature":"%s"}\n' % (
                body, head.hex().encode(), signature.raw.hex().encode()))
        return lines


def body_of(line):
    return line.rpartition(b',"hash":"')[0]


def check_chain(lines, key):
    head, signatures = bytes(32), []
    for number, line in enumerate(lines, 1):
        record, head = json.loads(line), hashlib.sha256(head + body_of(line)).digest()
        assert (record["seq"], record["hash"]) == (number, head.hex())
        if "signatures" in record:
            assert record["signatures"] == hashlib.sha256(b"".join(signatures)).hexdigest()
        if "signatures" in record or "key" in record:
            signatures.clear()
        signatures.append(bytes.fromhex(record["signature"]))
        assert sodium.crypto_sign_verify_detached(bytes.fromhex(record["signature"]), head,
                                                  ctypes.c_uint64(32), bytes.fromhex(key)) == 0
