# CPack runs this between staging the files and packing them.

# Without these CPack may go on, and make a package that names no dependencies.
find_program(SHLIBDEPS dpkg-shlibdeps)
find_program(FILE_PROGRAM file)
if(NOT SHLIBDEPS OR NOT FILE_PROGRAM)
  message(FATAL_ERROR "A .deb needs dpkg-dev and file; run cmake/install-packages package")
endif()

file(GLOB_RECURSE pages ${CPACK_TEMPORARY_DIRECTORY}/*.1)
if(pages)
  execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
endif()

# The staged folders have the builder's umask.
execute_process(COMMAND chmod -R u=rwX,go=rX ${CPACK_TEMPORARY_DIRECTORY}
                COMMAND_ERROR_IS_FATAL ANY)
