#include <tofro/base.h>

const char *tofro_version(void) { return TOFRO_VERSION; }

size_t tofro_dtype_size(tofro_dtype dtype) {
  switch (dtype) {
  case TOFRO_FLOAT64:
  case TOFRO_INT64:
    return 8;
  case TOFRO_FLOAT32:
  case TOFRO_INT32:
    return 4;
  case TOFRO_FLOAT16:
  case TOFRO_BFLOAT16:
    return 2;
  case TOFRO_UINT8:
    return 1;
  }
  return 0;
}
