#include "base/memory.h"

#include <stdlib.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

void tofro_memory_advise_huge(void *memory, size_t bytes) {
#ifdef MADV_HUGEPAGE
  const size_t huge_page = (size_t)2 << 20;
  if (bytes < 2 * huge_page)
    return;
  size_t lead = -(uintptr_t)memory % huge_page;
  // Only advice: a kernel that refuses it gives ordinary pages.
  (void)madvise((char *)memory + lead, (bytes - lead) / huge_page * huge_page, MADV_HUGEPAGE);
#else
  (void)memory;
  (void)bytes;
#endif
}

void *tofro_memory_back_arena(arena *measured) {
  size_t bytes = arena_bytes(measured);
  void *memory = bytes > PTRDIFF_MAX ? NULL : malloc(bytes);
  if (memory) {
    tofro_memory_advise_huge(memory, bytes);
    *measured = arena_over(memory);
  }
  return memory;
}
