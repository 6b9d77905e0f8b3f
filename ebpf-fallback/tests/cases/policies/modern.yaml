versions: [TLS 1.3]
