// Chooses the way of each frame that is not plain traffic, and counts it. The first row that
// matches is taken.
#pragma once

// tlsgate.switch.pipeline names these, in this order.
#define UNCOUNTED 0
#define PUNTED 1
#define PASSES 2
#define BLOCKS 3
#define NO_ROOM 4
#define RATE_LIMITED 5
#define UNINSPECTED 6
#define TALLIES 8

control Routing(in headers_t hdr, inout metadata_t meta, in situation_t it,
                in bit<16> payload_length) {
    @name(".tallies") PACKET_COUNTER(tallies, TALLIES)

    action go(bit<8> way, bit<8> flags, bit<8> tally) {
        meta.route = way;
        meta.punt.flags = it.state | flags;
        COUNT(tallies, tally);
    }

// The columns, by the part of the table that uses them.
#define ANSWER(order, answer_flags, exceeded, owns, state) \
    (INSPECTOR, _, _, _, _, _, exceeded, owns, state, _, _, order, answer_flags, _)
#define BY_KIND(side, may_drop, kind, port) \
    (side, may_drop, kind, port, _, _, _, _, _, _, _, _, _, _)
#define TUNNEL (_, _, _, _, _, _, _, _, _, _, _, _, _, 1)
#define BY_OUTCOME(may_drop, outcome) (OUTSIDE, may_drop, _, _, outcome, _, _, _, _, _, _, _, _, _)
#define HELLO(may_drop, exceeded, owns, state) \
    (INSIDE, may_drop, _, _, _, CLAIM, exceeded, owns, state, _, _, _, _, _)
#define SEGMENT(side, may_drop, state, length, tcp_flags) \
    (side, may_drop, _, _, _, _, _, _, state, length, tcp_flags, _, _, _)

#define PUNT(side, flags, kind, port)                         \
    BY_KIND(side, 1, kind, port) : go(DIVERT, flags, PUNTED); \
    BY_KIND(side, 0, kind, port) : go(FORWARD_AND_COPY, flags | COPY, PUNTED);
#define PUNT_EITHER_WAY(kind, port) \
    PUNT(INSIDE, FROM_INSIDE, kind, port) PUNT(OUTSIDE, 0, kind, port)

    @hidden table routes {
        key = {
            meta.side : ternary;
            it.may_drop : ternary;
            meta.kind : ternary;
            meta.connection.server_port : ternary;
            meta.outcome : ternary;
            it.operation : ternary;
            it.exceeded : ternary;
            it.owns : ternary;
            it.state : ternary;
            payload_length : ternary;
            hdr.tcp.flags : ternary;
            hdr.answer.order : ternary;
            hdr.answer.flags : ternary;
            meta.tunnel : ternary;
        }
        actions = { go; }
        const default_action = go(FORWARD, 0, UNCOUNTED);
        const entries = {
            // The inspector has read a frame that the switch could not.
            ANSWER(ORDER_CLAIM, WITHOUT(COPY), 1, _, _) : go(DROP, 0, RATE_LIMITED);
            ANSWER(ORDER_CLAIM, _, _, 0, _) : go(DROP, 0, NO_ROOM);
            ANSWER(ORDER_CLAIM, 0, _, _, WATCHED) : go(DIVERT, 0, PUNTED);
            ANSWER(ORDER_CLAIM, COPY, _, _, WATCHED) : go(DIVERT, COPY, PUNTED);
            ANSWER(ORDER_LOOK_UP, 0, _, _, WATCHED) : go(DIVERT, 0, PUNTED);
            ANSWER(ORDER_LOOK_UP, COPY, _, _, WATCHED) : go(DIVERT, COPY, PUNTED);
            ANSWER(_, WITH(COPY), _, _, _) : go(DROP, 0, UNCOUNTED);
            ANSWER(_, _, _, _, _) : go(FORWARD, 0, UNCOUNTED);

            BY_KIND(_, _, OPAQUE, _) : go(FORWARD, 0, UNINSPECTED);
            PUNT_EITHER_WAY(UNPARSED, _)
            PUNT_EITHER_WAY(DATAGRAM, _)
            PUNT_EITHER_WAY(LONG_HEADER, 443)
            PUNT(OUTSIDE, 0, DTLS_FLIGHT, _)
            TUNNEL : go(FORWARD, 0, UNINSPECTED);

            BY_OUTCOME(_, LET_THROUGH) : go(FORWARD_AND_DIGEST, 0, PASSES);
            BY_OUTCOME(_, WITHHOLD) : go(DIVERT_AND_DIGEST, DECIDED, BLOCKS);
            BY_OUTCOME(1, FOUND_NO_ROOM) : go(DROP, 0, NO_ROOM);
            BY_OUTCOME(0, FOUND_NO_ROOM) : go(FORWARD, 0, NO_ROOM);

            // A hello goes on at once. Its copy gives the inspector the server name.
            HELLO(1, 1, _, _) : go(DROP, 0, RATE_LIMITED);
            HELLO(1, _, 0, _) : go(DROP, 0, NO_ROOM);
            HELLO(0, _, 0, _) : go(FORWARD, 0, NO_ROOM);
            HELLO(0, 1, _, WATCHED) : go(FORWARD_AND_COPY, FROM_INSIDE | COPY, RATE_LIMITED);

            SEGMENT(INSIDE, _, WITH(REFUSED), _, _) : go(DIVERT, FROM_INSIDE, PUNTED);
            SEGMENT(INSIDE, _, _, 0, WITHOUT(TCP_SYN | TCP_FIN | TCP_RST)) :
                go(FORWARD, 0, UNCOUNTED);
            SEGMENT(INSIDE, _, WATCHED, _, _) : go(FORWARD_AND_COPY, FROM_INSIDE | COPY, PUNTED);

            SEGMENT(OUTSIDE, 1, WITH(OPENING), _, WITH(TCP_SYN)) : go(DIVERT, 0, PUNTED);
            SEGMENT(OUTSIDE, 0, WITH(OPENING), _, WITH(TCP_SYN)) :
                go(FORWARD_AND_COPY, COPY, PUNTED);
            SEGMENT(OUTSIDE, _, _, 0, WITHOUT(TCP_URG)) : go(FORWARD, 0, UNCOUNTED);
            SEGMENT(OUTSIDE, _, WITH(REFUSED), _, _) : go(DIVERT, 0, PUNTED);
            SEGMENT(OUTSIDE, 1, WATCHED, _, _) : go(DIVERT, 0, PUNTED);
            SEGMENT(OUTSIDE, 0, WATCHED, _, _) : go(FORWARD_AND_COPY, COPY, PUNTED);
        }
    }

    apply {
        routes.apply();
    }
}
