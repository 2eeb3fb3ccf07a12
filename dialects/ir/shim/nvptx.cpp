// LLVM IR from MLIR, libdevice, LLVM's optimiser and its NVPTX back end, with every choice left to the caller.

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Dialect/LLVMIR/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm-c/Target.h"
#include "llvm-c/Transforms/PassBuilder.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Pass.h"
#include "llvm/PassInfo.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

struct NvptxRequest {
  MlirStringRef chip, features, libdevice, passes, skippedCodegenPasses;
  unsigned codegenLevel, longestBlock;
  bool stopAtLlvm, lineInfo, debugInfo;
};

static bool initialise() {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  // 32-bit shared addresses have no switch but this one.
  return cl::getRegisteredOptions()["nvptx-short-ptr"]->addOccurrence(0, "nvptx-short-ptr", "true");
}

// MLIR cannot say that all of a warp must reach a piece of inline PTX together. LLVM would otherwise feel free to copy
// it into both arms of a divergent branch.
static void markAlignedAsmConvergent(Module &module) {
  for (Function &function : module)
    for (Instruction &instruction : instructions(function))
      if (auto *call = dyn_cast<CallInst>(&instruction); call && call->isInlineAsm())
        if (cast<InlineAsm>(call->getCalledOperand())->getAsmString().contains(".aligned"))
          call->setConvergent();
}

namespace {
// A target adds its own code generation passes, and has switches for only some of them.
struct SkippingPassManager : legacy::PassManager {
  explicit SkippingPassManager(StringRef names) { names.split(skipped, ',', -1, /*KeepEmpty=*/false); }
  void add(Pass *pass) override {
    const PassInfo *info = Pass::lookupPassInfo(pass->getPassID());
    if (info && is_contained(skipped, info->getPassArgument()))
      delete pass;
    else
      legacy::PassManager::add(pass);
  }
  SmallVector<StringRef> skipped;
};
} // namespace

static const Triple triple("nvptx64-nvidia-cuda");

static std::unique_ptr<TargetMachine> machineFor(const NvptxRequest &request) {
  static const bool initialised = initialise();
  (void)initialised;
  std::string problem;
  TargetOptions options;
  options.AllowFPOpFusion = FPOpFusion::Strict;
  return std::unique_ptr<TargetMachine>(TargetRegistry::lookupTarget(triple, problem)->createTargetMachine(
      triple, unwrap(request.chip), unwrap(request.features), options, {}, {}, CodeGenOptLevel(request.codegenLevel)));
}

// The first block keeps its allocas, which would otherwise become dynamic ones.
static void splitLongBlocks(Module &module, unsigned longest) {
  SmallVector<Instruction *> starts;
  for (Function &function : module)
    for (BasicBlock &block : function) {
      size_t ofEarlierBlocks = starts.size(), length = 0;
      for (Instruction &instruction : block)
        if (isa<AllocaInst, PHINode>(instruction))
          starts.truncate(ofEarlierBlocks);
        else if (++length % longest == 0)
          starts.push_back(&instruction);
    }
  // From the end, so that each instruction moves once.
  for (Instruction *start : reverse(starts))
    start->getParent()->splitBasicBlock(start);
}

static Expected<std::string> write(Module &module, TargetMachine &machine, const NvptxRequest &request) {
  if (request.longestBlock && !request.stopAtLlvm)
    splitLongBlocks(module, request.longestBlock);
  SmallString<0> text;
  raw_svector_ostream stream(text);
  SkippingPassManager codegen(unwrap(request.skippedCodegenPasses));
  // Code generation follows the order of each value's uses, so the text records it.
  if (request.stopAtLlvm)
    module.print(stream, nullptr, /*ShouldPreserveUseListOrder=*/true);
  else if (machine.addPassesToEmitFile(codegen, stream, nullptr, CodeGenFileType::AssemblyFile))
    return createStringError("LLVM cannot write PTX");
  else
    codegen.run(module);
  return std::string(text);
}

static Expected<std::string> resume(StringRef text, StringRef name, const NvptxRequest &request) {
  std::unique_ptr<TargetMachine> machine = machineFor(request);
  LLVMContext context;
  SMDiagnostic diagnostic;
  std::string problem;
  raw_string_ostream stream(problem);
  std::unique_ptr<Module> module = parseAssemblyString(text.str(), diagnostic, context);
  if (!module)
    stream << name << ':' << diagnostic.getLineNo() << ':' << diagnostic.getColumnNo() + 1 << ": "
           << diagnostic.getMessage();
  else if (module->getTargetTriple() != triple || module->getDataLayout() != machine->createDataLayout())
    stream << name << " must keep the target triple and data layout that it was printed with";
  else if (!verifyModule(*module, &stream))
    return write(*module, *machine, request);
  return createStringError(StringRef(problem).trim());
}

static Expected<std::string> generate(mlir::Operation *op, const NvptxRequest &request) {
  std::unique_ptr<TargetMachine> machine = machineFor(request);
  if (request.lineInfo || request.debugInfo) {
    using Kind = mlir::LLVM::DIEmissionKind;
    mlir::PassManager scopes(op->getContext());
    scopes.enableVerifier(false);
    scopes.addPass(mlir::LLVM::createDIScopeForLLVMFuncOpPass({request.debugInfo ? Kind::Full : Kind::DebugDirectivesOnly}));
    if (failed(scopes.run(op->getParentOp())))
      return createStringError("the locations do not translate to line information");
  }

  LLVMContext context;
  context.setDiscardValueNames(!request.stopAtLlvm);
  std::unique_ptr<Module> module = mlir::translateModuleToLLVMIR(op, context, "tilewright", /*disableVerification=*/true);
  if (!module)
    return createStringError("the module does not translate to LLVM IR");
  module->setTargetTriple(triple);
  module->setDataLayout(machine->createDataLayout());
  markAlignedAsmConvergent(*module);

  if (request.libdevice.length) {
    SMDiagnostic diagnostic;
    std::unique_ptr<Module> library = getLazyIRFileModule(unwrap(request.libdevice), diagnostic, context);
    if (!library)
      return createStringError(unwrap(request.libdevice) + ": " + diagnostic.getMessage());
    library->setTargetTriple(triple);
    library->setDataLayout(module->getDataLayout());
    auto internalise = [](Module &linked, const StringSet<> &names) {
      for (const auto &name : names)
        if (GlobalValue *value = linked.getNamedValue(name.getKey()); value && !value->isDeclaration())
          value->setLinkage(GlobalValue::InternalLinkage);
    };
    if (Linker::linkModules(*module, std::move(library), Linker::LinkOnlyNeeded, internalise))
      return createStringError("libdevice does not link");
  }

  LLVMPassBuilderOptionsRef passOptions = LLVMCreatePassBuilderOptions();
  LLVMErrorRef failure = LLVMRunPasses(wrap(module.get()), unwrap(request.passes).str().c_str(),
                                       reinterpret_cast<LLVMTargetMachineRef>(machine.get()), passOptions);
  LLVMDisposePassBuilderOptions(passOptions);
  if (failure)
    return unwrap(failure);
  return write(*module, *machine, request);
}

// Calls back once, with the text or with what went wrong.
static bool answer(Expected<std::string> text, MlirStringCallback callback, void *data) {
  bool worked = bool(text);
  callback(wrap(StringRef(worked ? *text : toString(text.takeError()))), data);
  return worked;
}

extern "C" {
bool tilewrightNvptx(MlirOperation module, const NvptxRequest *request, MlirStringCallback callback, void *data) {
  return answer(generate(unwrap(module), *request), callback, data);
}

bool tilewrightNvptxResume(MlirStringRef text, MlirStringRef name, const NvptxRequest *request,
                           MlirStringCallback callback, void *data) {
  return answer(resume(unwrap(text), unwrap(name), *request), callback, data);
}

void tilewrightExitOnLlvmErrors() {
  install_fatal_error_handler([](void *, const char *reason, bool) {
    errs() << "error: LLVM cannot compile this program: " << reason << '\n';
    std::_Exit(1);
  });
}
}
