mode: offline # online needs `wandb login`; disabled writes no run
project: recolab
entity: null
group: null
tags: []
