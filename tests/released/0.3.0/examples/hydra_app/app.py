"""A Hydra application that keeps a profile in its own config.

python app.py encoder.model=model.onnx encoder.runtime.session.intra_op_num_threads=1
python app.py encoder.model=model.onnx profile@encoder.runtime=low_memory
"""

import hydra
from omegaconf import DictConfig

import ortcfg


# Hydra 1.3 needs version_base. With Hydra 1.4, leave it out.
@hydra.main(config_path="conf", config_name="config", version_base="1.3")
def main(config: DictConfig) -> None:
    profile = ortcfg.Profile(config.encoder.runtime)  # A misspelt key fails here.
    with ortcfg.Session(config.encoder.model, profile) as session:
        print(profile)
        print("inputs:", *(node.name for node in session.get_inputs()))


if __name__ == "__main__":
    main()
