defaults:
  - default

template: |
  Cross-validate a CT slice classifier. For research use only.

  usage: anc train [-m] [KEY=VALUE ...]    (or python -m anc_lightning.train)

    anc train                                    one fit on the synthetic phantom
    anc train +experiment=ablation_na            ANC against ANC-NA: the paper's Table 7
    anc train +experiment=cross_validation dataset=custom dataset.path=scans protocol=quick
    anc train -m model.optimizer.lr=1e-3,1e-4    every run and fold of each setting

  == Groups: choose with GROUP=NAME, or +experiment=NAME ==

  $APP_CONFIG_GROUPS
  == Settings: change any with KEY=VALUE ==

  $CONFIG
  --hydra-help lists Hydra's own flags, such as --cfg job and --config-dir.
