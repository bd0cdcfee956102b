"""An independent client for `tls.rs`. It uses OpenSSL or gRPC's Python library.

peer.py handshake ADDRESS CA [CERTIFICATE]
peer.py grpc ADDRESS CA CERTIFICATE
"""

import json
import socket
import ssl
import sys
from pathlib import Path

HTTP2_SETTINGS = 4


def handshake(address, ca, certificate=None):
    context = ssl.create_default_context(cafile=ca)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    context.set_alpn_protocols(["h2"])
    if certificate:
        context.load_cert_chain(certificate)
    host, port = address.split(":")
    try:
        plain = socket.create_connection((host, int(port)), timeout=60)
        with context.wrap_socket(plain, server_hostname=host) as link:
            return "admitted" if link.recv(9)[3] == HTTP2_SETTINGS else "garbled"
    except ssl.SSLError as error:
        return str(error)


def services(address, ca, certificate):
    import grpc
    from google.protobuf import descriptor_pool, message_factory
    from grpc_health.v1 import health_pb2, health_pb2_grpc
    from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
        ProtoReflectionDescriptorDatabase,
    )

    own = Path(certificate).read_bytes()
    credentials = grpc.ssl_channel_credentials(Path(ca).read_bytes(), own, own)
    options = [("grpc.enable_http_proxy", 0)]
    with grpc.secure_channel(address, credentials, options) as channel:
        database = ProtoReflectionDescriptorDatabase(channel)
        names = sorted(name for name in database.get_services() if "wattrig" in name)
        check = health_pb2_grpc.HealthStub(channel).Check
        status = health_pb2.HealthCheckResponse.ServingStatus.Name
        health = {
            name: status(check(health_pb2.HealthCheckRequest(service=name)).status)
            for name in ["", *names]
        }
        # Call a method with only the definitions that gRPC reflection returned.
        pool = descriptor_pool.DescriptorPool(database)
        method = pool.FindServiceByName("wattrig.v1.Host").FindMethodByName("Describe")
        reply = message_factory.GetMessageClass(method.output_type)
        info = reply.FromString(channel.unary_unary("/wattrig.v1.Host/Describe")(b""))
        return json.dumps({"health": health, "version": info.version})


print({"handshake": handshake, "grpc": services}[sys.argv[1]](*sys.argv[2:]))
