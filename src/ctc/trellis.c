// The entry point for the tables of one CTC item.
#include "base/error.h"
#include "base/memory.h"
#include "ctc/kernel.h"

#include <stdlib.h>

static tofro_status fill_tables(const ctc_item *item, isa_level isa, tofro_ctc_tables *tables,
                                tofro_error *error) {
  static const ctc_trellis_kernel *const kernels[ISA_COUNT] = PER_ISA(tofro_ctc_trellis);
  arena memory = {.used = kernels[isa]->memory_bytes(item->shape)};
  void *block = tofro_memory_back_arena(&memory);
  if (!block)
    return FAIL_NO_MEMORY(error);
  kernels[isa]->fill(item, tables, memory.base);
  free(block);
  return TOFRO_OK;
}

tofro_status tofro_ctc_trellis(const tofro_ctc_batch *batch, int64_t item, tofro_ctc_tables *tables,
                               const tofro_options *options, tofro_error *error) {
  isa_level isa;
  ctc_item *items;
  ctc_shape largest;
  TRY(tofro_isa_choose(options, &isa, error));
  TRY(tofro_ctc_list_items(batch, false, &items, &largest, error));
  tofro_status status =
      item >= 0 && item < batch->items
          ? fill_tables(&items[item], isa, tables, error)
          : FAIL_INVALID(error, "there is no item %" PRId64 " in a batch of %" PRId64, item,
                         batch->items);
  free(items);
  return status;
}
