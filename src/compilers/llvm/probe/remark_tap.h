// A diagnostic handler that reads LLVM's remarks, and passes on only those that the user asked for.
#pragma once

#include "compat.h"

#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cerrno>

namespace passdelta {

using Remark = llvm::DiagnosticInfoOptimizationBase;

// Empty if there is none.
inline llvm::StringRef argumentOf(const Remark &remark, llvm::StringRef key) {
  for (const Remark::Argument &argument : remark.getArgs())
    if (argument.Key == key)
      return argument.Val;
  return {};
}

// It makes passes build their remarks, but enables none by name: asking for the inliner's own
// makes it compute other costs.
class RemarkTap : public llvm::DiagnosticHandler {
public:
  // Takes the context's handler. The caller puts the tap in its place.
  explicit RemarkTap(llvm::LLVMContext &context) : users(context.getDiagnosticHandler()) {
    DiagnosticContext = users->DiagnosticContext;
    DiagHandlerCallback = users->DiagHandlerCallback;
    copyErrorState(*users, *this);
  }

  // Destroys the tap, which must be the context's handler.
  void remove(llvm::LLVMContext &context) {
    const std::unique_ptr<DiagnosticHandler> self = context.getDiagnosticHandler();
    copyErrorState(*this, *users);
    context.setDiagnosticHandler(std::move(users), expectsFiltering());
  }

  bool handleDiagnostics(const llvm::DiagnosticInfo &diagnostic) final {
    const auto *remark = llvm::dyn_cast<Remark>(&diagnostic);
    if (remark)
      read(*remark);
    // A remark asks the context's handler, which is this one, whether it is enabled.
    const llvm::SaveAndRestore<bool> asking(answersForUser, true);
    if (remark && (!remark->isEnabled() ||
                   (remark->isVerbose() && !remark->getHotness() && expectsFiltering())))
      return true;
    return users->handleDiagnostics(diagnostic);
  }

  bool isAnalysisRemarkEnabled(llvm::StringRef pass) const override {
    return users->isAnalysisRemarkEnabled(pass);
  }
  bool isMissedOptRemarkEnabled(llvm::StringRef pass) const final {
    return users->isMissedOptRemarkEnabled(pass);
  }
  bool isPassedOptRemarkEnabled(llvm::StringRef pass) const override {
    return users->isPassedOptRemarkEnabled(pass);
  }
  bool isAnyRemarkEnabled() const final { return isListening() || users->isAnyRemarkEnabled(); }

protected:
  virtual void read(const Remark &remark) = 0;
  virtual bool isListening() const { return true; }

  bool answersForUser = false;

private:
  // A context cannot be asked whether it filters remarks for its handler. lld needs that, and it
  // makes no difference to clang and opt, but rustc shows verbose remarks that it would drop.
  static bool expectsFiltering() {
    return !llvm::StringRef(program_invocation_short_name).contains("rustc");
  }

  std::unique_ptr<DiagnosticHandler> users;
};

} // namespace passdelta
