# @package _global_
# One job for each file: recolab predict +sweep=files 'files=runs/*.h5' checkpoint=C
files: ??? # a glob or a folder

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.path: ${each_file:${files}}
