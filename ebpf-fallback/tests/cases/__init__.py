"""One table of cases, which every engine must judge alike."""

from cases.flights import FLIGHTS
from cases.rules import RULES
from cases.transport import TRANSPORT

# By the client port that each one uses.
CASES = dict(enumerate([*(flight.case() for flight in FLIGHTS), *TRANSPORT, *RULES], 20000))
