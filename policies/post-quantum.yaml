format: 1
name: post-quantum
description: Only handshakes with a post-quantum or hybrid key exchange.
source: tlsgate's own
extends: baseline
versions: [TLS 1.3]
groups: [post-quantum]
