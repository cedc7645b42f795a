#include "cuda/launch.cu" // NOLINT(bugprone-suspicious-include)
