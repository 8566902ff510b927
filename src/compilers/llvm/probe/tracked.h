// The observer's cache, for the captures.
#pragma once

#include "native/probe/trace_writer.h"
#include "size_cache.h"

#include "llvm/IR/ValueHandle.h"

#include <deque>

namespace passdelta {

inline FunctionId functionId(const Tracked &known) { return FunctionId{idOf(&known)}; }

} // namespace passdelta
