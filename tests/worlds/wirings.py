"""DDPG in its two TensorFlow 1 wirings."""

from rlcompose.ddpg import joint, separate


def wireJoint(model, writer=None, rate=0.01, **options):
    trainCritic = joint.TrainCritic(joint.reshapeBatchToGetSASR, joint.TrainCriticBySASR(rate, 0.9, writer))
    trainActor = joint.TrainActor(joint.reshapeBatchToGetSASR, joint.TrainActorFromState(rate, writer))
    return joint.TrainDDPGModels(joint.UpdateParameters(1, 0.2), trainActor, trainCritic, model, **options)


def wireSeparate(model, writer=None, rate=0.01, **options):
    bySASRQ = separate.TrainCriticBySASRQ(rate, 0.9, writer)
    trainCritic = separate.TrainCritic(separate.actByPolicyTarget, separate.evaluateCriticTarget, bySASRQ)
    fromGradients = separate.TrainActorFromGradients(rate, writer)
    oneStep = separate.TrainActorOneStep(separate.actByPolicyTrain, fromGradients, separate.getActionGradients)
    update, trainActor = separate.UpdateParameters(1, 0.2), separate.TrainActor(oneStep)
    return separate.TrainDDPGModels(update, trainActor, trainCritic, model.actor, model.critic, **options)
