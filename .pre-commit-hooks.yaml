- id: ortcfg-check
  name: ortcfg check
  description: Checks the ONNX Runtime profiles in conf/profile. Needs no device and no model.
  entry: ortcfg check depth=files
  args: [--config-dir, conf]
  language: python
  files: '(^|/)profile/.*\.ya?ml$|config\.pbtxt$|(genai|model)_config\.json$'
  pass_filenames: false
