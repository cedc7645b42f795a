// Allocation of large blocks.
#ifndef TOFRO_BASE_MEMORY_H
#define TOFRO_BASE_MEMORY_H

#include "base/arena.h"

// Asks for huge pages behind a large block that is about to be filled. Otherwise the page faults of
// a fresh buffer cost more than computing its contents.
void tofro_memory_advise_huge(void *memory, size_t bytes);

// Allocates what `measured` took and turns it into an arena over that memory, ready for the same
// layout again. Returns the block to free(), or NULL.
void *tofro_memory_back_arena(arena *measured);

#endif
