// The vector code of the routines, for x86-64 with AVX2.

#ifdef __x86_64__
#define TILEFOLD_AVX2
#include "routines/scanners_body.h"
#include "routines/selectors_body.h"
#endif
