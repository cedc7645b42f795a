// What the CTC kernels offer to the code that checks and schedules a batch.
#ifndef TOFRO_CTC_KERNEL_H
#define TOFRO_CTC_KERNEL_H

#include "base/arena.h"
#include "base/isa.h"
#include "ctc/item.h"

typedef struct {
  tofro_ctc_item_status status;
  double loss;
  bool needs_float64; // float32 lacked the range or the precision, so the rest means nothing
} ctc_verdict;

// An item is computed in two halves, which may run on different threads:
//   prepare; sweep each half; meet; if its status is OK and values are wanted, finish each half.
// `memory` belongs to the item throughout; `scratch` belongs to the thread for one step. Both are
// aligned to a cache line.
typedef struct {
  size_t (*memory_bytes)(ctc_shape shape);
  size_t (*scratch_bytes)(ctc_shape shape);
  void (*prepare)(const ctc_item *item, void *memory, void *scratch);
  // Sweeps some more of the half. Returns how many frames, or 0 once there are no more.
  int64_t (*sweep)(void *memory, int half, void *scratch);
  ctc_verdict (*meet)(void *memory);
  void (*finish)(void *memory, int half, tofro_ctc_goal goal, const tofro_ctc_results *results,
                 void *scratch);
} ctc_loss_kernel;

typedef struct {
  size_t (*memory_bytes)(ctc_shape shape);
  void (*fill)(const ctc_item *item, tofro_ctc_tables *tables, void *memory);
} ctc_trellis_kernel;

DECLARE_PER_ISA(ctc_loss_kernel, tofro_ctc_loss_f32);
DECLARE_PER_ISA(ctc_loss_kernel, tofro_ctc_loss_f64);
DECLARE_PER_ISA(ctc_trellis_kernel, tofro_ctc_trellis);

#endif
