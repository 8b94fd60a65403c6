cofactor_library(CofactorPipeline GLOBS pipeline/*.cpp jit/*.cpp LINKS CofactorPasses REUSE_PCH CofactorPasses)
