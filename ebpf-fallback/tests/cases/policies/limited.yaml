handshakes_per_second: 5
