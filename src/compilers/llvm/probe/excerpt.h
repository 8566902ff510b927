// For `passdelta explain`: saves the IR on both sides of one pass run into a folder.
#pragma once

#include "compat.h"
#include "native/probe/settings.h"

#include "llvm/IR/Module.h"
#include "llvm/Support/raw_ostream.h"

namespace passdelta {

class Excerpt {
public:
  // Counts passes as -opt-bisect-limit does: the optional ones, other than containers.
  void listen(llvm::PassInstrumentationCallbacks &instrumentation) {
    if (folder.empty())
      return;
    callbacks = &instrumentation;
    instrumentation.registerShouldRunOptionalPassCallback(
        [this](llvm::StringRef name, const llvm::Any &) {
          if (isCountedByBisect(name)) {
            ++optionalPasses;
            lastOptional = name;
          }
          return true;
        });
  }

  void moduleStarts(const std::string &name, const char *lto) {
    isWanted =
        !folder.empty() && name == environment("PASSDELTA_EXCERPT_MODULE") &&
        (lto && std::string(lto) == "thin") == (environment("PASSDELTA_EXCERPT_THIN") == "1");
  }

  // Nothing changes between two runs, so the state after one is the state before the next.
  void passEnds(uint64_t number, const llvm::Module &module, llvm::StringRef pass) {
    if (!isWanted)
      return;
    if (number + 1 == wantedNumber) {
      save("module.ll", [&](llvm::raw_ostream &out) { module.print(out, nullptr); });
      saveFunction("before.ll", module);
    } else if (number == wantedNumber) {
      saveFunction("after.ll", module);
      if (!pass.empty() && pass == lastOptional)
        save("bisect-limit", [&](llvm::raw_ostream &out) { out << optionalPasses - 1; });
      save("pipeline-name",
           [&](llvm::raw_ostream &out) { out << callbacks->getPassNameForClassName(pass); });
    }
  }

private:
  template <typename Print> void save(const char *name, Print print) const {
    std::error_code error;
    llvm::raw_fd_ostream out(folder + "/" + name, error);
    if (error)
      return;
    print(out);
    out.close();
    // A stream that is destroyed with an error aborts the compiler.
    out.clear_error();
  }

  void saveFunction(const char *name, const llvm::Module &module) const {
    const std::string symbol = environment("PASSDELTA_EXCERPT_SYMBOL");
    const llvm::Function *function = module.getFunction(symbol);
    if (!function)
      function = module.getFunction("\1" + symbol);
    save(name, [&](llvm::raw_ostream &out) {
      if (function && !function->empty())
        function->print(out);
    });
  }

  const std::string folder = environment("PASSDELTA_EXCERPT_FOLDER");
  const uint64_t wantedNumber =
      std::strtoull(environment("PASSDELTA_EXCERPT_PASS").c_str(), nullptr, 10);
  llvm::PassInstrumentationCallbacks *callbacks = nullptr;
  bool isWanted = false;
  uint64_t optionalPasses = 0;
  llvm::StringRef lastOptional;
};

} // namespace passdelta
