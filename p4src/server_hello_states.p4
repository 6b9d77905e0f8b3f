// Parser states for a ServerHello's first pass. They consume the hello, so the frame must then be
// resubmitted. Any shape that they do not know ends early, and goes to the inspector.

#define PEEK(bytes, last_bits) packet.lookahead<bit<(8 * (bytes))>>()[(last_bits) - 1:0]
#define SUPPORTED_VERSIONS 0x002b0002
#define PRE_SHARED_KEY 0x00290002
#define KEY_SHARE(key_length) (0x00330004 + (key_length))
#define RETRY_RANDOM 0xcf21ad74

state server_hello {
    meta.kind = SERVER_HELLO;
    meta.hello.record_length = PEEK(5, 16);
    meta.hello.message_length = PEEK(9, 16);
    meta.hello.legacy_version = PEEK(11, 16);
    transition select(PEEK(15, 32)) {
        RETRY_RANDOM: accept;
        default: past_random;
    }
}

state past_random {
    packet.advance(8 * 43);
    transition session_id;
}

state session_id {
    meta.hello.session_id_length = PEEK(1, 8);
    transition select(PEEK(1, 8)) {
        0: suite;
        32: full_session_id;
        default: accept;
    }
}

state full_session_id {
    packet.advance(8 * 32);
    transition suite;
}

state suite {
    meta.hello.suite = PEEK(3, 16);
    packet.advance(8 * 4);
    transition extensions;
}

state extensions {
    meta.hello.extensions_length = PEEK(2, 16);
    packet.advance(8 * 2);
    transition first_extension;
}

// Reads the two extensions of six bytes, in either order, on one side of the key share.
#define SHORT_EXTENSIONS(side, first, then)            \
    state first {                                      \
        transition select(PEEK(4, 32)) {               \
            SUPPORTED_VERSIONS: version_first_##side;  \
            PRE_SHARED_KEY: key_first_##side;          \
            default: then;                             \
        }                                              \
    }                                                  \
    state version_first_##side {                       \
        READ_VERSION(side)                             \
        transition select(PEEK(4, 32)) {               \
            PRE_SHARED_KEY: key_second_##side;         \
            default: then;                             \
        }                                              \
    }                                                  \
    state key_first_##side {                           \
        READ_KEY(side)                                 \
        transition select(PEEK(4, 32)) {               \
            SUPPORTED_VERSIONS: version_second_##side; \
            default: then;                             \
        }                                              \
    }                                                  \
    state version_second_##side {                      \
        READ_VERSION(side)                             \
        transition then;                               \
    }                                                  \
    state key_second_##side {                          \
        READ_KEY(side)                                 \
        transition then;                               \
    }

#define READ_VERSION(side)                   \
    meta.hello.version_##side = PEEK(6, 16); \
    meta.hello.has_version_##side = 1;       \
    packet.advance(8 * 6);

#define READ_KEY(side)             \
    meta.hello.has_key_##side = 1; \
    packet.advance(8 * 6);

SHORT_EXTENSIONS(before, first_extension, key_share_or_not)

state key_share_or_not {
    transition select(PEEK(2, 16)) {
        51: key_share;
        default: accept;
    }
}

// Each length skips its lead on the next shorter one, which keeps Tofino's parser small.
state key_share {
    meta.hello.share_length = PEEK(4, 16);
    meta.hello.group = PEEK(6, 16);
    transition select(PEEK(4, 32)) {
        KEY_SHARE(32): key_of_32;      // x25519
        KEY_SHARE(56): key_of_56;      // x448
        KEY_SHARE(65): key_of_65;      // P-256
        KEY_SHARE(97): key_of_97;      // P-384
        KEY_SHARE(133): key_of_133;    // P-521
        KEY_SHARE(1120): key_of_1120;  // X25519MLKEM768
        KEY_SHARE(1153): key_of_1153;  // SecP256r1MLKEM768
        default: accept;
    }
}

#define SKIP_KEY(length, shorter)                   \
    state key_of_##length {                         \
        packet.advance(8 * ((length) - (shorter))); \
        transition key_of_##shorter;                \
    }

SKIP_KEY(1153, 1120)
SKIP_KEY(1120, 133)
SKIP_KEY(133, 97)
SKIP_KEY(97, 65)
SKIP_KEY(65, 56)
SKIP_KEY(56, 32)

state key_of_32 {
    packet.advance(8 * (8 + 32));
    transition extension_after_share;
}

SHORT_EXTENSIONS(after, extension_after_share, accept)
