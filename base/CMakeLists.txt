kiln_folder(base LINKS Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(kiln_base PUBLIC include ${PROJECT_SOURCE_DIR})
