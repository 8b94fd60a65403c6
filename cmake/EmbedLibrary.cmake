# Writes OUTPUT, a C++ file that holds the text of every .cof file under FOLDER.
file(GLOB_RECURSE files RELATIVE ${FOLDER} ${FOLDER}/*.cof)
set(entries "")
foreach(file IN LISTS files)
  file(READ ${FOLDER}/${file} text)
  string(REGEX REPLACE "\\.cof$" "" name ${file})
  string(APPEND entries "      {\"${name}\", R\"cof(${text})cof\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"compiler/frontend/StandardLibrary.h\"

std::span<const cofactor::LibraryFile> cofactor::standardLibrary() {
  static const LibraryFile files[] = {
${entries}  };
  return files;
}
")
