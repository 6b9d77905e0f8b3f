/* Keeps the handshake packets that a scan comes across, as they are or anonymized. */
#pragma once
#include "capture/scan.h"

/* Files are named `prefix`, the hour and ".pcap.gz". A key of 32 bytes asks for anonymity.
 * NULL without memory. */
struct tg_dataset *tg_dataset_new(struct tg_scan *scan, const char *prefix, const u8 *key);

/* After tg_scan_finish(), a `now` that is late enough closes the last file. */
void tg_dataset_flush(struct tg_dataset *dataset, u64 now);
void tg_dataset_free(struct tg_dataset *dataset);
