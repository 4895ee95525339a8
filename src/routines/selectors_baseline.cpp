#include "routines/selectors_body.h"
