# A script. Writes OUTPUT, which defines FUNCTION() as the files under FOLDER that match PATTERN.
file(GLOB_RECURSE paths RELATIVE "${FOLDER}" "${FOLDER}/${PATTERN}")
set(rows "")
foreach(path IN LISTS paths)
  file(READ "${FOLDER}/${path}" text)
  string(LENGTH "${text}" size)
  string(APPEND rows "    {\"${path}\", {R\"embedded(${text})embedded\", ${size}}},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"oracles/torch/embedded_files.h\"

namespace diverge {
std::span<const EmbeddedFile> ${FUNCTION}() {
  static const EmbeddedFile kFiles[] = {
${rows}  };
  return kFiles;
}
}
")
