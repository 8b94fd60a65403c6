cofactor_tablegen(CofactorPassesGenerated Passes.td Passes.h.inc -gen-pass-decls -name Cofactor)
cofactor_library(CofactorPasses GLOBS *.cpp LINKS CofactorDialects PCH Precompiled.h)
add_dependencies(CofactorPasses CofactorPassesGenerated)
set_source_files_properties(gpu/Ptx.cpp PROPERTIES COMPILE_DEFINITIONS "COFACTOR_LIBDEVICE=\"${COFACTOR_LIBDEVICE}\"")
