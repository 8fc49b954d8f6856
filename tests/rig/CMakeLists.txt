# The medium of the rig's latency-limited drive. The rig looks for it beside traintrace.
pkg_check_modules(FUSE3 QUIET IMPORTED_TARGET fuse3>=3.12)
if(FUSE3_FOUND)
  add_executable(slowfile slowfile.c)
  target_link_libraries(slowfile PRIVATE PkgConfig::FUSE3)
  set_target_properties(slowfile PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
else()
  message(STATUS "No libfuse 3.12 or later: tests on latency-limited drives will be skipped")
endif()
