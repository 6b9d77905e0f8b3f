format: 1
name: cnsa2
description: "CNSA 2.0 (United States): TLS 1.3, AES-256 and ML-KEM-1024 alone."
source: NSA's CNSA 2.0, from second-hand summaries; not checked against the agency's documents
versions: [TLS 1.3]
cipher_suites: [TLS_AES_256_GCM_SHA384]
groups: [MLKEM1024]
