// The vector code of the routines, for any processor.

#include "routines/scanners_body.h"
#include "routines/selectors_body.h"
