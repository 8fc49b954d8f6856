# What `cmake --install` copies. Each component is also a package, and has its program's name.
include(GNUInstallDirs)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME traintrace)

set(programs traintrace)
if(TARGET traintrace-mpi)
  list(APPEND programs traintrace-mpi)
  # A cluster's MPI often lies where the loader does not look.
  set_target_properties(traintrace-mpi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

foreach(program ${programs})
  install(TARGETS ${program} COMPONENT ${program})
  install(FILES LICENSE RENAME copyright DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/${program}
          COMPONENT ${program})
  if(TARGET man)
    install(FILES ${manual_folder}/${program}.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1
            COMPONENT ${program})
    install(FILES ${manual_folder}/traintrace.bash RENAME ${program} COMPONENT ${program}
            DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  endif()
endforeach()
if(TARGET man)
  install(DIRECTORY ${manual_folder}/ DESTINATION ${CMAKE_INSTALL_MANDIR}/man1
          FILES_MATCHING PATTERN traintrace-*.1 PATTERN traintrace-mpi.1 EXCLUDE)
endif()

install(FILES include/traintrace.h TYPE INCLUDE)
install(FILES include/traintrace.py traces/pytorch-npz.ttr
        DESTINATION ${CMAKE_INSTALL_DATADIR}/traintrace)

# The manual keeps the tree's layout, and brings the files that it links to.
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)
file(GLOB pages CONFIGURE_DEPENDS docs/*.md)
foreach(page ${pages})
  file(READ ${page} text)
  string(REGEX MATCHALL "\\(\\.\\./[A-Za-z0-9_./-]+" links "${text}")
  list(TRANSFORM links REPLACE "^\\(\\.\\./" "")
  foreach(path ${links})
    get_filename_component(folder ${path} DIRECTORY)
    if(NOT IS_DIRECTORY ${PROJECT_SOURCE_DIR}/${path})
      install(FILES ${path} DESTINATION ${CMAKE_INSTALL_DOCDIR}/${folder} OPTIONAL)
    endif()
  endforeach()
endforeach()
