// Lets a ServerHello through that one exception covers. Any other is left to the inspector.
#pragma once

control Exceptions(in connection_t connection, in generation_t generation, in rulings_t rulings,
                   inout findings_t findings) {
    bit<16> server_class = 0;
    bit<16> client_class = 0;

    // Prefixes that the same exceptions hold for share a class, so 10,000 need few waivers.
    action set_server_class(bit<16> number) { server_class = number; }
    action set_client_class(bit<16> number) { client_class = number; }

#define CLASS_TABLE(title, field, set)              \
    table title {                                   \
        key = {                                     \
            generation : exact @name("generation"); \
            field : lpm @name("address");           \
        }                                           \
        actions = { set; @defaultonly NoAction; }   \
        const default_action = NoAction;            \
        size = PREFIX_ENTRIES;                      \
    }

    PREFIX_TABLE @name(".server_classes")
    CLASS_TABLE(server_classes, connection.server, set_server_class)
    PREFIX_TABLE @name(".client_classes")
    CLASS_TABLE(client_classes, connection.client, set_client_class)

    // An entry demands 0 for each check that its exception does not waive.
    action waive() { findings.OUTCOME = rulings.if_waived; }
    @name(".waivers") table waivers {
        key = {
            generation : exact @name("generation");
            server_class : ternary @name("server_class");
            client_class : ternary @name("client_class");
            connection.server_port : ternary @name("port");
            connection.tagged : ternary @name("tagged");
            connection.vlan : ternary @name("vlan");
            rulings.version_blocked : ternary @name("version_blocked");
            rulings.suite_blocked : ternary @name("suite_blocked");
            rulings.group_blocked : ternary @name("group_blocked");
        }
        actions = { waive; @defaultonly NoAction; }
        const default_action = NoAction;
        size = WAIVER_ENTRIES;
    }

    apply {
        server_classes.apply();
        client_classes.apply();
        waivers.apply();
    }
}
