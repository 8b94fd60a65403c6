# Finds what the GPU target takes from the CUDA toolkit, which is optional. Nothing is ever linked to it.
#   COFACTOR_HAS_CUDA            whether the runtime can use a GPU
#   COFACTOR_HAS_CUDA_LIBRARIES  whether it can also use cuBLAS and cuSOLVER
#   COFACTOR_CUDA_FLAGS          compile options for the files that include the toolkit's headers
#   COFACTOR_LIBDEVICE           the path of libdevice.10.bc, or empty
#   COFACTOR_PTXAS               the path of ptxas, or empty
option(COFACTOR_CUDA "Use the CUDA toolkit if it is installed" ON)

set(COFACTOR_HAS_CUDA OFF)
set(COFACTOR_HAS_CUDA_LIBRARIES OFF)
set(COFACTOR_CUDA_FLAGS "")
set(COFACTOR_LIBDEVICE "")
set(COFACTOR_PTXAS "")

if(COFACTOR_CUDA)
  find_package(CUDAToolkit 12.1 QUIET)
endif()
if(NOT COFACTOR_CUDA OR NOT CUDAToolkit_FOUND)
  message(STATUS "CUDA toolkit: none, so this build cannot run code on a GPU")
  return()
endif()

# Sets `variable` to the first of the paths that exists, or to nothing.
function(cofactor_first_existing variable)
  foreach(path IN LISTS ARGN)
    if(EXISTS ${path})
      cmake_path(NORMAL_PATH path)
      set(${variable} ${path} PARENT_SCOPE)
      return()
    endif()
  endforeach()
  set(${variable} "" PARENT_SCOPE)
endfunction()

block(PROPAGATE COFACTOR_HAS_CUDA COFACTOR_HAS_CUDA_LIBRARIES COFACTOR_CUDA_FLAGS COFACTOR_LIBDEVICE COFACTOR_PTXAS)
  cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH root)
  cofactor_first_existing(COFACTOR_PTXAS ${CUDAToolkit_BIN_DIR}/ptxas)
  # The second place is that of Debian's own packages.
  cofactor_first_existing(COFACTOR_LIBDEVICE ${root}/nvvm/libdevice/libdevice.10.bc
                          ${root}/lib/nvidia-cuda-toolkit/libdevice/libdevice.10.bc)

  foreach(folder IN LISTS CUDAToolkit_INCLUDE_DIRS)
    # Naming one of the compiler's own folders again would break its #include_next.
    if(NOT folder IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
      list(APPEND COFACTOR_CUDA_FLAGS -isystem${folder})
    endif()
    if(EXISTS ${folder}/cuda.h)
      set(COFACTOR_HAS_CUDA ON)
      list(APPEND COFACTOR_CUDA_FLAGS -DCOFACTOR_HAS_CUDA)
      if(EXISTS ${folder}/cublas_v2.h AND EXISTS ${folder}/cusolverDn.h)
        set(COFACTOR_HAS_CUDA_LIBRARIES ON)
        list(APPEND COFACTOR_CUDA_FLAGS -DCOFACTOR_HAS_CUDA_LIBRARIES
             "-DCOFACTOR_CUDA_LIBRARY_FOLDER=\"${CUDAToolkit_LIBRARY_DIR}\"")
      endif()
    endif()
  endforeach()
endblock()
message(STATUS "CUDA toolkit: ${CUDAToolkit_VERSION} (cuBLAS and cuSOLVER: ${COFACTOR_HAS_CUDA_LIBRARIES})")
