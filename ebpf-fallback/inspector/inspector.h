/* The inspector, in the order in which a handshake meets it. Include a platform first. */
#pragma once
// clang-format off
#include "inspector/signature.h"
#include "inspector/datagram_signature.h"
#include "inspector/client_hello.h"
#include "inspector/server_flight.h"
#include "inspector/judge.h"
// clang-format on
