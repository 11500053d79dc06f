-- flash_attn_ext.
return require "kernels.attention.choices"
