# Writes source_digest.c, which holds one hash of the contents of FILES.
set(hashes "")
foreach(path IN LISTS FILES)
  file(SHA256 "${path}" hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 digest "${hashes}")
file(WRITE source_digest.c "const char lg_source_digest[] = \"${digest}\";\n")
