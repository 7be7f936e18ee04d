cmake_minimum_required(VERSION 3.21)
project(steps LANGUAGES HIP)

add_compile_options(-fgpu-rdc)
add_link_options(-fgpu-rdc)

set_source_files_properties(library.cu PROPERTIES LANGUAGE HIP)
add_library(steps STATIC library.cu)
target_compile_definitions(steps PRIVATE STEP=3)

add_executable(main main.hip)
target_link_libraries(main steps)
