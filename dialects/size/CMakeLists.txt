file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(CofactorSize STATIC ${sources})
target_link_libraries(CofactorSize PRIVATE fmt::fmt)
