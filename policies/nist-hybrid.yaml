format: 1
name: nist-hybrid
description: nist, plus the three ML-KEM hybrids.
source: NIST's FIPS 140-3 guidance, from second-hand summaries; not checked against its text
extends: nist
groups:
  add: [hybrid]
