// Stands in for CUDA's header, which a reader's kernel may include out of habit.
#pragma once

#include "emulator/builtins.h"
