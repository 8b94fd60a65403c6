# Sets COFACTOR_BLAS_LIBRARY, the library that the runtime opens on first use: an absolute path, or a name in
# lib/cofactor/. By default that is the OpenBLAS of SciPy's wheel: distributions ship builds that predate current
# CPUs, and its prefixed symbols cannot clash with a host's BLAS.
option(COFACTOR_SYSTEM_BLAS "Use the system's OpenBLAS instead of fetching one" OFF)
set(blas_version 0.3.34.481.6)

set(blas_folder ${PROJECT_SOURCE_DIR}/.deps/openblas-${blas_version} CACHE INTERNAL "")

# cofactor_install_blas(DESTINATION [option of install()...])
function(cofactor_install_blas destination)
  if(NOT COFACTOR_SYSTEM_BLAS)
    file(GLOB libraries ${blas_folder}/scipy_openblas32/lib/*.so*)
    file(GLOB license ${blas_folder}/*.dist-info/licenses/LICENSE.txt)
    install(FILES ${libraries} DESTINATION ${destination} ${ARGN})
    install(FILES ${license} DESTINATION ${destination} RENAME LICENSE-OpenBLAS.txt ${ARGN})
  endif()
endfunction()

if(COFACTOR_SYSTEM_BLAS)
  find_library(COFACTOR_SYSTEM_BLAS_LIBRARY openblas REQUIRED)
  set(COFACTOR_BLAS_LIBRARY ${COFACTOR_SYSTEM_BLAS_LIBRARY})
  return()
endif()

set(COFACTOR_BLAS_LIBRARY libscipy_openblas.so)
if(NOT EXISTS ${blas_folder}/scipy_openblas32/lib/${COFACTOR_BLAS_LIBRARY})
  message(STATUS "Fetching OpenBLAS ${blas_version}")
  set(download ${CMAKE_CURRENT_BINARY_DIR}/openblas-download)
  file(REMOVE_RECURSE ${download} ${blas_folder})
  foreach(python python3 /usr/bin/python3)
    execute_process(
      COMMAND ${python} -m pip download --quiet --disable-pip-version-check --no-deps --only-binary :all:
              --dest ${download} scipy-openblas32==${blas_version}
      RESULT_VARIABLE status ERROR_VARIABLE problem)
    if(status EQUAL 0)
      break()
    endif()
  endforeach()
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "pip could not fetch scipy-openblas32:\n${problem}\n"
                        "Run tools/setup, or configure with -DCOFACTOR_SYSTEM_BLAS=ON.")
  endif()
  file(GLOB wheel ${download}/*.whl)
  # Unpacked aside, so that an interrupted run leaves no half of a library where the next would take it.
  file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${blas_folder}.partial)
  file(RENAME ${blas_folder}.partial ${blas_folder})
  file(REMOVE_RECURSE ${download})
endif()

# On some architectures the wheel bundles libgfortran and the like beside OpenBLAS.
file(GLOB blas_files ${blas_folder}/scipy_openblas32/lib/*.so*)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cofactor)
foreach(file IN LISTS blas_files)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${PROJECT_BINARY_DIR}/lib/cofactor/${name} SYMBOLIC COPY_ON_ERROR)
endforeach()
cofactor_install_blas(lib/cofactor)
