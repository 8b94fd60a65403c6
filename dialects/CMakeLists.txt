add_subdirectory(size)

cofactor_tablegen(CofactorGenerated cof/CofOps.td cof/CofDialect.h.inc -gen-dialect-decls -dialect=cof)
cofactor_tablegen(CofactorGenerated cof/CofOps.td cof/CofDialect.cpp.inc -gen-dialect-defs -dialect=cof)
cofactor_tablegen(CofactorGenerated cof/CofOps.td cof/CofEnums.h.inc -gen-enum-decls)
cofactor_tablegen(CofactorGenerated cof/CofOps.td cof/CofEnums.cpp.inc -gen-enum-defs)
cofactor_tablegen(CofactorGenerated cof/CofOps.td cof/CofOps.h.inc -gen-op-decls)
cofactor_tablegen(CofactorGenerated cof/CofOps.td cof/CofOps.cpp.inc -gen-op-defs)
cofactor_tablegen(CofactorGenerated cof/CofBase.td cof/CofInterfaces.h.inc -gen-op-interface-decls)
cofactor_tablegen(CofactorGenerated cof/CofBase.td cof/CofInterfaces.cpp.inc -gen-op-interface-defs)

cofactor_library(CofactorDialects GLOBS cof/*.cpp LINKS CofactorSize CofactorRuntime PCH Precompiled.h)
add_dependencies(CofactorDialects CofactorGenerated)
