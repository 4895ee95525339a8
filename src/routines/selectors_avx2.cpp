#ifdef __x86_64__
#define TILEFOLD_AVX2
#include "routines/selectors_body.h"
#endif
