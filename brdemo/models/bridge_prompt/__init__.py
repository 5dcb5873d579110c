"""Bridge-Prompt (Li et al., CVPR 2022, https://arxiv.org/abs/2203.14104) and the heads that are built on it.

From the paper:

    statistical prompt              prompts.StatisticalPrompt
    ordinal prompt                  prompts.OrdinalPrompt
    semantic prompt                 prompts.SemanticPrompt, prompts.EmptySlotPrompt
    integrated prompt               prompts.IntegratedPrompt
    fusion module                   fusion.FusionModule (the Transformer), original.BridgePromptFusion (its pooling)
    statistical loss                losses.StatisticalLoss
    semantic loss                   losses.SemanticLoss
    integrated loss                 losses.IntegratedLoss
    whole model and inference       original.BridgePrompt
    image and text encoders         brdemo.backbones

The paper classifies one 16-frame window and gives no times. These parts are ours:

    alignment                       assigns the frames of a window to its slots, which gives action boundaries
    sliding_window                  merges overlapping windows over a whole video
    window_outputs                  keeps each window's count, slots and votes, which explain a result
    losses.alignment_loss           trains that assignment, as does losses.slot_assignment_loss
    zero_shot.head.ZeroShotHead     a frozen CLIP model scores any labels, and a fusion module predicts boundaries
    supervised.head.SupervisedHead  temporal convolutions, a fusion module and a linear probe for fixed labels

A slot is the position of an action within a window: slot 0 holds the first action. "Background" is the class for
no action, and is always the last one. All three heads implement `base.ActionsHead`, and `factory` loads them. Their
training code is in `brdemo.training.actions`.
"""
