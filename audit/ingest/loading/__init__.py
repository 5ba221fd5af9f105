"""From a parsed source to stored rows. `pipeline.py` lists the stages."""
