// A plugin that keeps clang-tidy to the project's own code, headers included.
//
// clang-tidy reports nothing in system headers. But the first check that asks for a node's parent makes it
// index the whole translation unit, and with MLIR's headers that takes nine tenths of its time.
#include <clang-tidy/ClangTidyCheck.h>
#include <clang-tidy/ClangTidyModule.h>

namespace cofactor {
namespace {

using namespace clang;

struct OwnCodeOnly : tidy::ClangTidyCheck {
  using ClangTidyCheck::ClangTidyCheck;

  /// The translation unit is matched before anything in it is visited.
  void registerMatchers(ast_matchers::MatchFinder *finder) override {
    finder->addMatcher(ast_matchers::translationUnitDecl(), this);
  }

  void check(const ast_matchers::MatchFinder::MatchResult &result) override {
    std::vector<Decl *> own;
    for (Decl *declaration : result.Context->getTranslationUnitDecl()->decls())
      if (SourceLocation place = declaration->getLocation();
          place.isValid() && !result.SourceManager->isInSystemHeader(place))
        own.push_back(declaration);
    result.Context->setTraversalScope(own);
  }
};

struct Module : tidy::ClangTidyModule {
  void addCheckFactories(tidy::ClangTidyCheckFactories &factories) override {
    factories.registerCheck<OwnCodeOnly>("cofactor-own-code-only");
  }
};

const tidy::ClangTidyModuleRegistry::Add<Module> registration("cofactor",
                                                              "Narrows what the other checks visit");

} // namespace
} // namespace cofactor
