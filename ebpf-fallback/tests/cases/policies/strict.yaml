versions: [TLS 1.2, TLS 1.3]
cipher_suites:
  - TLS_AES_128_GCM_SHA256
  - TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256
  - TLS_DHE_RSA_WITH_AES_128_GCM_SHA256
  - TLS_RSA_WITH_AES_128_GCM_SHA256
  - TLS_ECDH_RSA_WITH_AES_128_GCM_SHA256
  - TLS_PSK_WITH_AES_128_GCM_SHA256
  - TLS_DHE_PSK_WITH_AES_128_GCM_SHA256
  - TLS_ECDHE_PSK_WITH_AES_128_GCM_SHA256
  - {names: TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256, needs: encrypt_then_mac}
  - 0x4138
groups: [P-256, P-384, X25519MLKEM768, MLKEM1024, ffdhe2048, ffdhe4096]
exceptions:
  - {server: [198.51.100.0/24, "2001:db8:e::/48"], waive: group, reason: wide, expires: 2999-01-01}
  - {server: 198.51.100.128/25, waive: cipher_suite, reason: nested, expires: 2999-01-01}
  - {server: 203.0.113.1, reason: everything, expires: 2999-01-01}
  - {server: 203.0.113.2, reason: lapsed, expires: 2020-01-01}
  - {server: 203.0.113.3, client: 10.8.0.0/16, port: 993, reason: all three, expires: 2999-01-01}
  - {server: 203.0.113.4, waive: undetermined, reason: odd server, expires: 2999-01-01}
  - {client: [10.9.0.0/16, "2001:db8:9::/48"], reason: client, expires: 2999-01-01}
  - {port: 8443, reason: port, expires: 2999-01-01}
  - {vlan: 99, reason: vlan, expires: 2999-01-01}
