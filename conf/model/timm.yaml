# Any of timm's classifiers: model=timm model.name=convnext_tiny.fb_in22k
name: ???
family: timm
network:
  _target_: anc_lightning.models.timm_classifier.TimmClassifier
  name: ${model.name}
  pretrained: true
optimizer:
  _target_: torch.optim.AdamW
  lr: ${anc.if_pretrained:2e-4,1e-3}
  weight_decay: 0.01
cam_layers: []
